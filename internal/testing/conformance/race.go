//go:build race

package conformance

// UnderRaceDetector lets a test leave its long, serial parts to the run without the detector.
const UnderRaceDetector = true
