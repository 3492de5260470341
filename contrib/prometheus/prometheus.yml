# Scrapes `ompi-timed serve` on every compute host. List the hosts under `targets`.
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: ompi-timed
    # Well below the exporter's --linger, so that the last counts of every job are seen.
    scrape_interval: 15s
    static_configs:
      - targets:
          - node1:9877
          - node2:9877
    relabel_configs:
      # The dashboard names a host without its port.
      - source_labels: [__address__]
        regex: (.+):\d+
        target_label: instance
