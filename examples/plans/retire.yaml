# How many hosts of two old racks can go for good?
retire: {rack: [east-rack1, east-rack2]}
