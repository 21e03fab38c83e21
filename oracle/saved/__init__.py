"""SavedModels as Keras, tf.Module and TF1 export them."""
