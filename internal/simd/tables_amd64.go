//go:build !noasm

package simd

import "github.com/klauspost/cpuid/v2"

func vectorTables() []*Table {
	if !cpuid.CPU.Supports(cpuid.AVX, cpuid.AVX2, cpuid.FMA3, cpuid.F16C) {
		return nil
	}
	avx2 := routinesAVX2().table(AVX2, transposeGo)
	if !cpuid.CPU.Supports(cpuid.AVX512F, cpuid.AVX512DQ, cpuid.AVX512VL, cpuid.AVX512BW, cpuid.BMI2) {
		return []*Table{avx2}
	}
	return []*Table{routinesAVX512().table(AVX512, avx2.Transpose), avx2}
}
