"""k-medoids: centres that are real rows, under any metric."""

RECORDS = {
    "medoids": "clustering.medoids.model.MedoidModel",
}
