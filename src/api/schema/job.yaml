JobFile:
  description: A job file in JSON or YAML, whatever the Content-Type. The forms are told apart by shape.
  anyOf:
    - $ref: "#/$defs/ShortJob"
    - $ref: "#/$defs/Manifest"
    - $ref: "#/$defs/AustralisUpdate"
    - $ref: "#/$defs/TaskConfig"
    - $ref: "#/$defs/ScheduledTask"
    - $ref: "#/$defs/JobConfiguration"
    - $ref: "#/$defs/InspectedJob"
  examples:
    - {instances: 20, cpu: 1, ram: 512MB, disk: 1GB, constraints: {host: "limit:1"}}

ShortJob:
  description: The short form, which both schedulers take, or an australis job. It must ask for some resource.
  type: object
  additionalProperties: false
  properties:
    cluster: {type: string, description: "Chooses among several clusters, unless the question names one."}
    role: {type: string, description: "With `environment` and `name`, this finds the job's running instances."}
    namespace: {type: string, description: "On Kubernetes, in place of `role`."}
    environment: {type: string}
    name: {type: string}
    instances: {type: integer, minimum: 1, maximum: 1000000, description: Its size after the deploy.}
    cpu: &cpus {anyOf: [{type: number, minimum: 0}, {type: string}], description: "Such as `0.5` or `500m`.", examples: [2]}
    cpus: *cpus
    ram: &size {anyOf: [{type: integer, minimum: 0}, {type: string}], description: "In MB, or with a unit, such as `4GB`.", examples: [4GB]}
    mem: *size
    memory: *size
    ram_mb: *size
    disk: *size
    disk_mb: *size
    ports: &ports {anyOf: [{type: integer, minimum: 0}, {type: array, items: {type: string}}], description: "A count, or their names."}
    port: *ports
    gpus: &count {type: integer, minimum: 0}
    gpu: *count
    ips: *count
    tier: {type: string, description: "The cluster's default, if left out."}
    priority: {type: integer}
    production: {type: boolean}
    constraints:
      description: "For each attribute or label, one of Aurora's strings: `limit:2`, `a,b` or `!a,b`."
      type: object
      additionalProperties: {anyOf: [{type: string}, {type: number}, {type: boolean}, {type: array, items: {type: string}}]}
    valueConstraints: {type: array, items: {$ref: "#/$defs/ValueConstraint"}}
    limitConstraints: {type: array, items: {$ref: "#/$defs/LimitConstraint"}}
    service: {type: boolean}
    cronSchedule: {type: string, examples: ["0 * * * *"]}
    updateSettings: {$ref: "#/$defs/UpdateSettings"}
    thermos: {type: array, items: {type: object}, description: "With any process, the job pays for `AuroraExecutor`."}
    executor: {anyOf: [{type: string}, {type: object}], description: "Its name, or a map with a `name`.", examples: [AuroraExecutor]}
    container: {type: object, description: A Docker container with no executor pays for none.}
    as_asked: {type: object, description: "headroom writes it in a remedy's `retry`."}
    uris: &unread {description: It has no bearing on the answer.}
    labels: *unread
    maxFailures: *unread
    cronCollisionPolicy: *unread

ValueConstraint:
  type: object
  required: [name, values]
  properties:
    name: {type: string}
    values: {type: array, items: {type: string}}
    negated: {type: boolean}

LimitConstraint:
  type: object
  required: [name, limit]
  properties:
    name: {type: string}
    limit: {type: integer, minimum: 1}

UpdateSettings:
  description: How Aurora paces an update.
  type: object
  properties:
    instanceCount: {type: integer, minimum: 0, description: "In an update file, the job's size."}
    slaAware: {type: boolean}
    instanceRanges: {type: array, items: {$ref: "#/$defs/InstanceRange"}, description: "A canary: only these instances."}
    strategy: {$ref: "#/$defs/UpdateStrategy"}

InstanceRange:
  type: object
  properties: {first: *count, last: *count}

UpdateStrategy:
  description: Give one.
  type: object
  properties:
    queue: {$ref: "#/$defs/GroupSize"}
    batch: {$ref: "#/$defs/GroupSize"}
    variableBatch: {$ref: "#/$defs/GroupSizes"}

GroupSize:
  type: object
  properties:
    groupSize: {type: integer, minimum: 1}

GroupSizes:
  type: object
  properties:
    groupSizes: {type: array, items: {type: integer, minimum: 1}}

Manifest:
  description: A Kubernetes workload, gang or `List`, as you would apply it. As YAML it may be many documents.
  type: object
  required: [apiVersion, kind]
  properties:
    apiVersion: {type: string}
    kind: {type: string}
    metadata: {type: object}
    spec: {type: object}
    items: {type: array, items: {type: object}}

AustralisUpdate:
  type: object
  required: [jobConfig, updateSettings]
  properties:
    jobConfig: {$ref: "#/$defs/ShortJob"}
    updateSettings: {$ref: "#/$defs/UpdateSettings"}

TaskConfig:
  description: Aurora's own. Its size is the `instances` parameter.
  type: object
  required: [job]
  properties:
    job: {$ref: "#/$defs/JobKey"}
    tier: {type: string}
    resources: {type: array, items: {type: object}}
    constraints: {type: array, items: {type: object}}
    executorConfig: {type: object}

JobKey:
  type: object
  properties: {role: {type: string}, environment: {type: string}, name: {type: string}}

ScheduledTask:
  type: object
  required: [assignedTask]
  properties:
    assignedTask: {type: object}

JobConfiguration:
  description: Aurora's own, or its `JobUpdateRequest`.
  type: object
  required: [taskConfig]
  properties:
    taskConfig: {type: object}
    instanceCount: *count
    settings: {type: object}

InspectedJob:
  description: What `aurora job inspect --write-json` prints. Its `ram` and `disk` are in bytes.
  type: object
  required: [task]
  properties:
    task: {type: object}
    instances: *count
    update_config: {type: object}
