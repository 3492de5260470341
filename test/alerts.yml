# For `promtool test rules`.
rule_files: [../contrib/prometheus/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: ompi_timed_job_stuck_seconds{instance="n1",mpi_job="hung",call="MPI_Recv"}
        values: 0+60x15
      - series: ompi_timed_job_stuck_seconds{instance="n2",mpi_job="hung",call="MPI_Send"}
        values: 0+60x15
      - series: ompi_timed_job_verdict{instance="n1",mpi_job="hung",verdict="unreachable"}
        values: 1x15
      - series: ompi_timed_job_running{instance="n1",mpi_job="hung"}
        values: 1x15
      - series: ompi_timed_job_verdict{instance="n1",mpi_job="over",verdict="crash"}
        values: 1x15
      - series: ompi_timed_job_running{instance="n1",mpi_job="over"}
        values: 0x15
    alert_rule_test:
      - {eval_time: 9m, alertname: MpiJobStuck, exp_alerts: []}
      - eval_time: 11m
        alertname: MpiJobStuck
        exp_alerts:
          - exp_labels: {severity: warning, mpi_job: hung}
            exp_annotations:
              summary: Ranks of job hung have been in one MPI call for 11m 0s.
              description: ompi_timed_job_stuck_seconds has the calls and sites, and `ompi-timed top --slurm JOB` the verdict.
      - eval_time: 3m
        alertname: MpiJobCannotGoOn
        exp_alerts:
          - exp_labels: {severity: critical, mpi_job: hung, verdict: unreachable}
            exp_annotations:
              summary: 'Job hung stands still: unreachable.'
