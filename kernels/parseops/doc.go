// Package parseops registers the ops that parse records, such as tf.Example and CSV.
package parseops
