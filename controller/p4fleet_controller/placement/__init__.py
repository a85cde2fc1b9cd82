"""The pure engine: a workload and a view of the cluster go in, a decision comes out."""
