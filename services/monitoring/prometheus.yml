global:
  scrape_interval: 5s
  scrape_timeout: 4s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: learner
    static_configs:
      - targets: ["learner:9100"]
  - job_name: actors
    static_configs:
      - targets: ["actors:9100"]
  - job_name: evaluator
    static_configs:
      - targets: ["evaluator:9100"]
