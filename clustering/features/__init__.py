"""From typed columns to a numeric matrix: profile, infer, encode, scale, select, extract."""

RECORDS = {
    "logarithm": "clustering.features.encode.encoders.Logarithm",
    "scaled_column": "clustering.features.encode.encoders.Scaled",
    "lookup_column": "clustering.features.encode.encoders.Lookup",
    "cyclic_column": "clustering.features.encode.encoders.Cyclic",
    "cleaning": "clustering.features.encode.encoders.Cleaning",
    "globe_column": "clustering.features.encode.encoders.Globe",
    "latent_text": "clustering.features.text.latent.Latent",
    "sentence_text": "clustering.features.text.sentences.Sentences",
    "donors": "clustering.features.encode.donors.Donors",
    "preparation": "clustering.features.encode.preparation.Preparation",
    "categories": "clustering.features.profile.columns.Categories",
    "distribution": "clustering.features.profile.columns.Distribution",
    "statistics": "clustering.features.profile.columns.Statistics",
    "column_profile": "clustering.features.profile.columns.ColumnProfile",
    "profile": "clustering.features.profile.columns.Profile",
    "selection": "clustering.features.encode.steps.Selection",
    "extraction": "clustering.features.encode.steps.Extraction",
    "embedding": "clustering.features.reduce.embedding.Embedding",
    "layout": "clustering.neighbours.layout.Layout",
}
