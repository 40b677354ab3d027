# The rack loses its power, so its hosts go together. Does every job keep its SLA?
drain: [{rack: east-rack2}]
at_once: true
sla: {percentage: 95, duration: 30m}
