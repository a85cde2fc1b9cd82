"""What t4p4s and the SWX switch share."""
