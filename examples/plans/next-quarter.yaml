# Next quarter www grows by 30%. What is the cheapest order that still survives the loss of a rack?
grow: [{role: www, by: 30%}]
survive: rack
size_with:
  - {name: general, cpus: 48, ram: 128GB, disk: 2TB, price: 7, spread: {rack: 12}}
  - {name: gpu, cpus: 64, ram: 512GB, disk: 4TB, gpus: 8, price: 90, spread: {rack: 6}}
  - {name: db, cpus: 32, ram: 256GB, disk: 8TB, price: 12, attributes: {dedicated: db/main}, spread: {rack: 4}}
