apiVersion: v2
name: kmr
description: MapReduce for Kubernetes, with programs in any language
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [mapreduce, batch, hadoop]
