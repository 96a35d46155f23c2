//! Loads .dtsx and YAML packages into the model.
