global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: oddflow
    static_configs:
      - targets: [oddflow:8000]
    # The cluster profile's processes. Without that profile, these names find nothing.
    dns_sd_configs:
      - names: [replica, consumer, partition]
        type: A
        port: 8000
