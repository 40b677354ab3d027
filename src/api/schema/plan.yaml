PlanFile:
  description: A what-if question, in JSON or YAML. Every key is optional.
  type: object
  additionalProperties: false
  properties:
    add: &add {description: Hosts that join., anyOf: [{type: array, items: {$ref: "#/$defs/Pool"}}, {$ref: "#/$defs/Pool"}]}
    drain: &drain {description: "Hosts that go, and whose tasks have to move.", $ref: "#/$defs/Selectors"}
    stop: &stop {description: "Running jobs that end, each as `role/environment/name`.", type: array, items: {type: string}, examples: [[www/prod/legacy]]}
    jobs: {description: Jobs that are deployed., type: array, maxItems: 2000, items: {$ref: "#/$defs/JobFile"}}
    sequence: {type: boolean, description: "The jobs deploy one after another, as listed."}
    admit: {type: boolean, description: "Each job in turn, the highest priority first, is admitted if it fits beside those before it."}
    together: {type: string, description: An attribute within one value of which all the jobs have to fit., examples: [rack]}
    grow: {description: Running jobs that get more instances., anyOf: [{type: array, items: {$ref: "#/$defs/Growth"}}, {$ref: "#/$defs/Growth"}]}
    survive: {type: string, description: The plan must also hold with any one value of this attribute lost., examples: [zone]}
    ignore: {description: "Jobs whose tasks may be stranded. Any part of a key may be `*`.", type: array, items: {type: string}, examples: [["batch/*/*"]]}
    sla: {$ref: "#/$defs/Sla"}
    at_once: {type: boolean, description: "The drained hosts go together, so that breaking an SLA is a no."}
    retire: {description: Find the most of these hosts that can go., $ref: "#/$defs/Selectors"}
    size_with:
      description: Find the fewest such hosts that make the plan succeed or, of several types, the cheapest mix.
      anyOf: [{$ref: "#/$defs/Pool"}, {type: array, maxItems: 8, items: {$ref: "#/$defs/Pool"}}]
  examples:
    - jobs: [{instances: 40, cpu: 48, ram: 64GB}]
      size_with: {cpus: 64, ram: 256GB, disk: 2TB}

WavesFile:
  description: A drain in waves, in JSON or YAML.
  type: object
  additionalProperties: false
  required: [drain]
  properties:
    drain: *drain
    max_hosts: {type: integer, minimum: 1, description: For each wave.}
    within: {type: string, description: An attribute within one value of which each wave stays., examples: [rack]}
    hosts_return: {type: boolean, description: "Whether a drained host is back, empty, for the next wave. It is, unless this says otherwise."}
    sla: {$ref: "#/$defs/Sla"}
    add: *add
    stop: *stop
  examples:
    - {drain: all, max_hosts: 20}

Selectors:
  description: "Hosts: `all`, a hostname, or a selector; or a list of those."
  anyOf:
    - type: array
      items: {anyOf: [{type: string}, {$ref: "#/$defs/Selector"}]}
    - type: string
    - $ref: "#/$defs/Selector"
  examples: [[{rack: east-rack2}]]

Selector:
  description: "Attributes, or `hostname`, that must all match. A list is any of its values."
  type: object
  additionalProperties: &values {anyOf: [{type: string}, {type: number}, {type: boolean}, {type: array, items: {type: string}}]}

Pool:
  description: Alike hosts. On Kubernetes, the amounts are what each has allocatable.
  type: object
  additionalProperties: false
  properties:
    name: {type: string}
    count: {type: integer, minimum: 1, description: "Under `add`, how many."}
    price: {type: number, minimum: 0, description: "Under `size_with`, of one host."}
    cpus: &cpus {anyOf: [{type: number, minimum: 0}, {type: string}]}
    cpu: *cpus
    ram: &size {anyOf: [{type: integer, minimum: 0}, {type: string}], description: "In MB, or with a unit."}
    memory: *size
    disk: *size
    ports: &count {type: integer, minimum: 0}
    gpus: *count
    ips: *count
    revocable_cpus: *cpus
    attributes: {$ref: "#/$defs/Attributes"}
    labels: {$ref: "#/$defs/Attributes"}
    spread: {type: object, additionalProperties: {type: integer, minimum: 1}, description: "For each attribute, so many hosts share a new value."}
    like: {type: string, description: "On Kubernetes: a real node to copy."}
    taints: {type: array, items: {anyOf: [{type: string}, {type: object}]}, description: "On Kubernetes: each as `key=value:NoSchedule`, or as in a Node."}
    pods: {type: integer, minimum: 0, description: "On Kubernetes: the most pods."}
    resources: {type: object, additionalProperties: {anyOf: [{type: number}, {type: string}]}, description: "On Kubernetes: any other, by its name."}

Attributes:
  type: object
  additionalProperties: *values

Growth:
  description: The jobs that match all that is given.
  type: object
  additionalProperties: false
  required: [by]
  properties:
    role: {type: string}
    namespace: {type: string, description: "On Kubernetes, in place of `role`."}
    environment: {type: string}
    kind: {type: string, description: "On Kubernetes, in place of `environment`."}
    name: {type: string}
    tier: {type: string}
    by: {anyOf: [{type: integer, minimum: 0}, {type: string}], description: "A count, or a share such as `30%`."}

Sla:
  description: For jobs with no policy of their own. Give `percentage` or `count`.
  type: object
  additionalProperties: false
  properties:
    percentage: {anyOf: [{type: number, minimum: 0, maximum: 100}, {type: string}], description: Of a job's instances that must stay up.}
    count: *count
    duration: {type: string, description: "For how long an instance has to run to count as up, such as `30m`."}
