Settings:
  description: headroom's settings, in TOML. Paths are relative to the file.
  type: object
  additionalProperties: false
  properties:
    listen: {type: string, default: "127.0.0.1:8642"}
    log_format: {enum: [text, json], default: text}
    auth:
      type: object
      additionalProperties: false
      properties:
        tokens_file: {type: string, description: "The file with the bearer tokens, one on each line."}
        tokens_env: {type: string, description: The variable with them.}
    tls:
      description: With a certificate and its key, the service speaks only HTTPS.
      type: object
      additionalProperties: false
      properties: {cert_file: &pem {type: string, description: A PEM file.}, key_file: *pem}
    limits:
      type: object
      additionalProperties: false
      properties:
        body_size: {type: string, default: 4MB}
        read_timeout: {type: string, default: 10s, description: "For a TLS handshake, for headers and for a body."}
        write_timeout: {type: string, description: For a client to read each 256 kB of a reply.}
        plan_deadline: {type: string, default: 10s, description: "For a plan, resilience, or a heavy fit."}
        heavy_requests: {type: integer, minimum: 1, description: How many run at once in each lane.}
        connections: {type: integer, minimum: 1, default: 4096}
    holds:
      description: With none of `file`, `zookeeper` and `config_map`, holds live in memory.
      type: object
      additionalProperties: false
      properties:
        file: {type: string}
        zookeeper: {type: string, description: "As in `zk1:2181,zk2:2181/headroom/holds`."}
        config_map: {type: string, description: "As in `headroom/holds`."}
        cluster: {type: string, description: "The cluster of `config_map`, where there are several."}
        max_duration: {type: string, default: 2h}
        anonymous: {type: boolean, default: false, description: "Let anyone hold and release, with no token."}
    clusters: {type: object, additionalProperties: {$ref: "#/$defs/ClusterSettings"}}
    watches: {type: object, additionalProperties: {$ref: "#/$defs/WatchSettings"}}

ClusterSettings:
  description: Give one of `schedulers`, `zookeeper`, `kubeconfig`, `kubernetes` and `from`.
  type: object
  additionalProperties: false
  properties:
    schedulers: &words {anyOf: [{type: array, items: {type: string}}, {type: string}]}
    zookeeper: {type: string, description: "As in `zk1:2181,zk2:2181/aurora/scheduler`."}
    kubeconfig: {type: string}
    context: {type: string}
    kubernetes: {type: boolean, description: "The cluster that kubectl would use or, in a pod, its own."}
    from: {type: string, description: A saved cluster.}
    poll_interval: {type: string, default: 5s}
    detail_interval: {type: string, default: 30s, description: "Or `off`."}
    timeout: {type: string, default: 10s, description: For each request to the scheduler.}
    max_age: {type: string, default: 60s, description: An older snapshot answers nothing.}
    max_response_size: {type: string, default: 512MB}
    offer_grace: {type: string, default: 15s, description: For how long a recycled offer is carried.}
    min_offer_hold_time: &flag {type: string, description: In place of the scheduler's flag of that name.}
    unavailability_threshold: *flag
    executors:
      description: What each adds to a task.
      type: object
      additionalProperties:
        type: object
        properties: {cpus: &amount {anyOf: [{type: number}, {type: string}]}, ram: *amount, disk: *amount}
    metric_attributes: *words
    resilience_attributes: *words
    resilience_ignore: *words
    auth:
      description: For an Aurora scheduler. Give a user name and a password, or a token.
      type: object
      additionalProperties: false
      properties:
        username: {type: string}
        password_file: {type: string}
        password_env: {type: string}
        token_file: {type: string}
        token_env: {type: string}
    tls:
      description: For an Aurora scheduler.
      type: object
      additionalProperties: false
      properties: {ca_file: *pem, cert_file: *pem, key_file: *pem, insecure: {type: boolean, default: false}}

WatchSettings:
  description: A job, and bounds on at least one indicator.
  type: object
  additionalProperties: false
  properties:
    job: {anyOf: [{$ref: "#/$defs/JobFile"}, {type: string}], description: "A job, or the path of a file with one."}
    cluster: {type: string, description: "Only this cluster, rather than each."}
    fits: {$ref: "#/$defs/Bounds"}
    pending_tasks: {$ref: "#/$defs/Bounds"}
    cpu_utilization: {$ref: "#/$defs/Bounds"}
    memory_utilization: {$ref: "#/$defs/Bounds"}

Bounds:
  type: object
  additionalProperties: false
  required: [poor, perfect]
  properties: {poor: {type: number, minimum: 0}, perfect: {type: number, minimum: 0}}
