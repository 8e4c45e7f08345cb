"""Health assessment: index weights and the weighted SVM."""
