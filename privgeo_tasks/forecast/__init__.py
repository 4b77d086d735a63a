"""What a release is likely to achieve, from the contract and its charges alone."""
