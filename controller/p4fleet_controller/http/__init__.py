"""What the controller serves: probes, metrics, the extender and the webhook."""
