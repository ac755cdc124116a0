# Sorts lines into parts of about equal size that, joined in order, are one sorted whole, as TeraSort does.
apiVersion: kmr.dev/v1alpha1
kind: MapReduceJob
metadata:
  name: sort
spec:
  params: {input: data/books}
  inputs:
    - path: $(input)
  shuffle: {partitioner: Range}
  reduce: {partitions: 4}
  output:
    path: pvc://results/sort
    ifExists: Replace
