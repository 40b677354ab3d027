# The database keeps at most three instances in a rack, and has three racks.
drain:
  - {rack: db-rack1}
