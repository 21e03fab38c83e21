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
	avx512 := routinesAVX512().table(AVX512, avx2.Transpose)
	borrowUnproven(avx512, avx2)
	return []*Table{avx512, avx2}
}

// borrowUnproven takes AVX2's version of each routine whose AVX-512 version has yet to pass its tests on hardware.
func borrowUnproven(avx512, avx2 *Table) {
	avx512.Floor = avx2.Floor
	avx512.Sin = avx2.Sin
	avx512.Cos = avx2.Cos
	avx512.Less = avx2.Less
	avx512.LessEqual = avx2.LessEqual
	avx512.Equal = avx2.Equal
	avx512.NotEqual = avx2.NotEqual
	avx512.Choose = avx2.Choose
	avx512.DotRows = avx2.DotRows
	avx512.AddRows = avx2.AddRows
	avx512.MaxTaps = avx2.MaxTaps
}
