apiVersion: v2
name: hippostream
description: The workers and the gateway of hippostream. Bring Kafka, Redis and an LLM.
version: 0.3.0
appVersion: 0.3.0
