---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
argument_specs:
  main:
    short_description: Check a live service against its approved run and the security rules. It only reads.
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
      kvtier_host_dir:
        type: str
        description: On a host, the folder for vLLM, AIPerf, logs and the servers' state. `~` and `$NAME`
          are expanded there. It takes text. The default is `~/.kvtier`.
      kvtier_service_name:
        type: str
        description: The name of the service. It takes text. The default is `kvtier`.
      kvtier_require_encryption:
        type: raw
        description: If true on OpenShift, `storage` makes encrypted classes (docs/security.md), and `serve`
          and `audit` accept no others. It takes true or false. The default is `false`.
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
