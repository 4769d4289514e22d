---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
argument_specs:
  main:
    short_description: Give a service its dashboards, alerts, retention and network policy.
    options:
      kvtier_target:
        type: str
        description: Where storage is probed and models are served. A `host` is this machine, or one that
          is reached by SSH. It takes `host` or `openshift`. The default is `host`.
      kvtier_environment:
        type: str
        description: The kind of deployment. `production` enforces the governance rules (docs/security.md).
          It takes `poc` or `production`. The default is `poc`.
      kvtier_results_dir:
        type: str
        description: The folder in which each run gets a folder of its own. It takes text. The default
          is `results`.
      kvtier_run_id:
        type: str
        description: The name of the run's folder. The id of an earlier run resumes it. If unset, `assess`
          starts a new run and `report` takes the latest. It takes text.
      kvtier_mirror:
        type: str
        description: 'The artifact store (docs/installing.md), which keeps a copy of each run so that
          any job can resume it: `s3://bucket/folder`, `pvc://name/folder` or a mounted `/folder`. It
          takes text.'
      kvtier_mirror_endpoint:
        type: str
        description: For a bucket, the URL of its server as the controller reaches it. It takes text.
      kvtier_mirror_region:
        type: str
        description: For a bucket, the region to sign requests for. It takes text. The default is `us-east-1`.
      kvtier_mirror_ca:
        type: str
        description: For a bucket, a PEM file of the CA that signed its server's certificate. It takes
          text.
      kvtier_mirror_secret:
        type: str
        description: For a bucket, a Secret in `kvtier_namespace` with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`.
          If unset, the controller's environment variables of those names are used. It takes text.
      kvtier_mirror_class:
        type: str
        description: For a PVC that has to be created, its storage class. If unset, the cluster's default
          class is used. It takes text.
      kvtier_mirror_size:
        type: raw
        description: For a PVC that has to be created, its size. It takes a number. The default is `10Gi`.
      kvtier_metrics_labels:
        type: raw
        description: The labels that pick one service out of several in Prometheus, as in `model_name=llama`.
          It takes a mapping. The default is `{}`.
      kvtier_metrics_ca:
        type: str
        description: A PEM file of the CA that signed the certificates of the metrics URLs. It takes text.
      kvtier_ttft_target:
        type: raw
        description: Your SLO for p95 time to first token (TTFT), such as `5` or `800ms`. If unset, sizing
          assumes 10 s. It takes a number.
      kvtier_host_dir:
        type: str
        description: On a host, the folder for vLLM, AIPerf, logs and the servers' state. `~` and `$NAME`
          are expanded there. It takes text. The default is `~/.kvtier`.
      kvtier_service_name:
        type: str
        description: The name of the service. It takes text. The default is `kvtier`.
      kvtier_service_state:
        type: str
        description: '`previous` goes back to the spec from before the last change. `absent` removes the
          service and its cache. It takes `present`, `previous` or `absent`. The default is `present`.'
      kvtier_allow_downtime:
        type: raw
        description: Opt in to restart or remove a production service. It takes true or false. The default
          is `false`.
      kvtier_retention_age:
        type: raw
        description: The longest that a block stays on a storage tier after it was written, such as `12h`
          or `7d`. It takes a number. The default is `7d`.
      kvtier_retention_size:
        type: raw
        description: The most that one volume of a tier may hold. If unset, it is 80% of the volume, or
          with the stock tier all of its PVC. It takes a number.
      kvtier_retention_interval:
        type: raw
        description: With the stock tier, the time between retention runs, up to a quarter of `kvtier_retention_age`.
          It takes a number. The default is `15m`.
      kvtier_retention_mode:
        type: str
        description: '`now` also runs retention once, and waits for it. `dry_run` shows what a run would
          do, and updates only retention''s service account and code. It takes `schedule`, `now` or `dry_run`.
          The default is `schedule`.'
      kvtier_break_even_p99:
        type: raw
        description: The p99 read latency at which to alert, by tier, such as `cephfs=200ms`. If unset,
          it is worked out from the service's run. It takes a mapping. The default is `{}`.
      kvtier_watch:
        type: raw
        description: 'A service that `serve` did not make, for `operate` to watch: the URL of each replica,
          or `LLMInferenceService/NAME`, `InferenceService/NAME` or `Deployment/NAME` in `kvtier_service_namespace`.
          It takes a list.'
      kvtier_idle_target:
        type: raw
        description: How long an unused block should stay on an evicting tier. An alert fires if half
          go sooner; 0 is none. It takes a number. The default is `5m`.
      kvtier_exporter_listen:
        type: str
        description: On a host, the address at which Prometheus reads the metrics. They need no password.
          It takes text. The default is `127.0.0.1`.
      kvtier_exporter_port:
        type: raw
        description: On a host, the metrics' port. It takes a number. The default is `9464`.
      kvtier_cluster:
        type: str
        description: The cluster that you mean, by its API address or its cluster ID. All work on a cluster
          requires it. It takes text.
      kvtier_namespace:
        type: str
        description: The namespace of a run's Jobs and PVCs. It is created if it is missing. It takes
          text. The default is `kvtier`.
      kvtier_service_namespace:
        type: str
        description: The namespace in which `serve` puts its service, apart from any benchmark. It takes
          text. The default is `kvtier-serving`.
      kvtier_wait_seconds:
        type: raw
        description: The timeout of any one step. It takes a number. The default is `1800`.
      kvtier_probe_image:
        type: str
        description: The image built from `images/probe/Containerfile`, where the nodes can pull it. It
          takes text.
      kvtier_image_pull_secret:
        type: str
        description: A pull secret for the collection's images, in the namespace of their pods. It takes
          text.
