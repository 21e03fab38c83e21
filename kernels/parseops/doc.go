// Package parseops registers the ops that parse records: tf.Example and tf.SequenceExample, CSV, raw and
// compressed bytes, and TensorProto.
//
// Examples are parsed in three steps, with no message built. The first finds where each wanted feature lies
// in each record. The second reads one feature from all records into a column. The third lays a column out
// as dense, sparse or ragged outputs. Strings share the memory of their record.
package parseops
