# The demo has the cpus for this, but not the racks.
instances: 200
cpu: 2
ram: 4GB
constraints:
  rack: limit:5
