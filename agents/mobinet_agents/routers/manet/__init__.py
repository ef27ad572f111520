"""The routing protocols of Chettibi and Chikhi's survey (2011), their common components, and two baselines."""
