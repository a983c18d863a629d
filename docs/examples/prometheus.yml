# One target for each node that runs acud.
scrape_configs:
  - job_name: acud
    scrape_interval: 15s
    static_configs:
      - targets: ["node1:9458", "node2:9458"]
