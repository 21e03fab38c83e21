module github.com/kfrt/kfrt/internal/gen/simd

go 1.26.8

require github.com/mmcloughlin/avo v0.6.0
