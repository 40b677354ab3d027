# The short form: a new job, one instance on a host and at most five in a rack.
role: www
environment: prod
name: checkout
instances: 40
cpu: 2
ram: 4GB
disk: 10GB
ports: [http, health]
constraints:
  host: limit:1
  rack: limit:5
