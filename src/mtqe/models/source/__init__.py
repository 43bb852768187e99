"""SOURCE (Zhou, Zhang and Hu 2019): a predictor pretrained on parallel text, and an estimator."""
