"""Binary morphology on bit-packed masks."""
