global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: warrener
    # Compose answers this name with the address of every replica.
    dns_sd_configs:
      - { names: [warrener], type: A, port: 8781 }
