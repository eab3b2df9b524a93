"""What knows the skull: bone, defects, implants, landmarks and the reference."""
