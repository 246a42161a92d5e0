# For teams that manage deployments with `prefect deploy`. `covey deploy` needs no such file.
# From the repository's root: prefect deploy --all --prefect-file deploy/prefect.yaml
name: covey
pull: []  # covey is installed in the worker's image

deployments:
  - name: segments
    entrypoint: covey.flows.run_job
    work_pool: {name: covey}
    concurrency_limit: 1
    schedules:
      - {cron: "0 3 * * *", timezone: UTC}
    parameters:
      job:
        name: segments
        input: {path: ["s3://covey/customers/date={run_date}/*.parquet"]}
        cluster: {algorithm: kmeans, n_clusters: 8}
        output: s3://covey/segments
        compute: {scheduler: "tcp://covey-scheduler:8786"}
        schedule: {cron: "0 3 * * *", timezone: UTC}  # its time zone decides {run_date}
