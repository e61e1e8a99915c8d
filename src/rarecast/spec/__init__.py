"""Every choice that a study has. One spec stands behind the flags, study.toml and the keyword arguments."""
