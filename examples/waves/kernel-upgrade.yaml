# Every host of the west zone gets a new kernel, at most 20 at a time.
drain: [{zone: west}]
max_hosts: 20
