# Next quarter www grows by 30%. What is the cheapest order that still survives the loss of a rack?
grow: [{role: www, by: 30%}]
survive: rack
ignore: [db/*/*] # Its limit of 3 in a rack needs all three of its racks.
size_with:
  - {name: general, cpus: 48, ram: 128GB, disk: 2TB, price: 7, spread: {rack: 12}}
  - {name: gpu, cpus: 64, ram: 512GB, disk: 4TB, gpus: 8, price: 90, spread: {rack: 6}}
