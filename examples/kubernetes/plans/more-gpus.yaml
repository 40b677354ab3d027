# How many more nodes like this one do three more trainers need, beside the two that are Pending?
grow: [{role: research, name: trainer, by: 3}]
size_with: {name: gpu, like: gpu-001}
