// Package guardpage gives tests slices that touch an inaccessible page, so that assembly which reads
// or writes outside a slice crashes the test instead of passing by luck.
package guardpage
