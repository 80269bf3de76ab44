# What each pod of job.yaml runs. The rate is the total over all pods.
url: amqp://bench@rabbitmq:5672/ # the password comes from the Secret
workload: topic
rate: 30000
size: 1KiB
confirm: 1000
warmup: 10s
duration: 1m
