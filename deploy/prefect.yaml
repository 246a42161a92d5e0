# For teams that manage deployments with `prefect deploy`. `covey deploy` needs no such file.
# From the repository's root: prefect deploy --all --prefect-file deploy/prefect.yaml
name: covey
pull: []  # covey is installed in the worker's image

deployments:
  - name: segments
    entrypoint: covey.flows.run_job
    work_pool: {name: covey}
    concurrency_limit: 1
    tags: [covey]
    schedules:
      - {cron: "0 3 * * *", timezone: UTC}
    parameters:
      job: /jobs/segments.yaml  # on the worker. The job's keys can stand here instead
