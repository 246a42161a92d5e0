"""From typed columns to a numeric matrix: profile, infer, encode, scale, select, extract."""

RECORDS = {
    "logarithm": "clustering.features.encoders.Logarithm",
    "scaled_column": "clustering.features.encoders.Scaled",
    "lookup_column": "clustering.features.encoders.Lookup",
    "cyclic_column": "clustering.features.encoders.Cyclic",
    "preparation": "clustering.features.preparation.Preparation",
    "categories": "clustering.features.profile.Categories",
    "distribution": "clustering.features.profile.Distribution",
    "statistics": "clustering.features.profile.Statistics",
    "column_profile": "clustering.features.profile.ColumnProfile",
    "profile": "clustering.features.profile.Profile",
    "selection": "clustering.features.steps.Selection",
    "extraction": "clustering.features.steps.Extraction",
}
