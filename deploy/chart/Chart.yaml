apiVersion: v2
name: hippostream
description: The workers and the gateway of hippostream. Bring Kafka, Redis and an LLM.
version: 0.1.0
appVersion: 0.1.0
