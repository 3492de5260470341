# Alerts on jobs that hang or die. prometheus.yml names this file.
groups:
  - name: ompi-timed
    rules:
      # One alert for a job, however many hosts it has. Raise the time above that of the longest
      # phase in which your jobs' ranks rightly wait for one another.
      - alert: MpiJobStuck
        expr: max by (mpi_job) (ompi_timed_job_stuck_seconds) > 600
        labels:
          severity: warning
        annotations:
          summary: Ranks of job {{ $labels.mpi_job }} have been in one MPI call for {{ $value | humanizeDuration }}.
          description: ompi_timed_job_stuck_seconds has the calls and sites, and `ompi-timed top --slurm JOB` the verdict.

      # Waiting does not mend these.
      - alert: MpiJobCannotGoOn
        expr: >
          max by (mpi_job, verdict) (
            ompi_timed_job_verdict{verdict=~"deadlock|mismatch|unreachable|crash"}
            and on (instance, mpi_job) ompi_timed_job_running == 1
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'Job {{ $labels.mpi_job }} stands still: {{ $labels.verdict }}.'
