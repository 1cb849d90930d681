#include "textflag.h"

// PROBE leaves in out a mask of the 32 starts from AX+at where all three probes match.
#define PROBE(at, out) \
	VPOR     at(R8)(AX*1), Y3, out; \
	VPOR     at(R9)(AX*1), Y4, Y8;  \
	VPOR     at(R10)(AX*1), Y5, Y9; \
	VPCMPEQB Y0, out, out;          \
	VPCMPEQB Y1, Y8, Y8;            \
	VPCMPEQB Y2, Y9, Y9;            \
	VPAND    Y8, out, out;          \
	VPAND    Y9, out, out

// func vectorCandidate(p *probes, text *byte, starts int) int
TEXT ·vectorCandidate(SB), NOSPLIT, $0-32
	MOVQ p+0(FP), DI
	MOVQ text+8(FP), SI
	MOVQ starts+16(FP), CX
	MOVQ 0(DI), R8
	MOVQ 8(DI), R9
	MOVQ 16(DI), R10
	ADDQ SI, R8
	ADDQ SI, R9
	ADDQ SI, R10
	VPBROADCASTB 24(DI), Y0
	VPBROADCASTB 25(DI), Y1
	VPBROADCASTB 26(DI), Y2
	VPBROADCASTB 27(DI), Y3
	VPBROADCASTB 28(DI), Y4
	VPBROADCASTB 29(DI), Y5
	SUBQ $64, CX // the start of the last step
	XORQ AX, AX

step:
	PROBE(0, Y6)
	PROBE(32, Y7)
	VPOR      Y6, Y7, Y8
	VPMOVMSKB Y8, BX
	TESTL     BX, BX
	JNZ       found
	ADDQ      $64, AX
	CMPQ      AX, CX
	JLE       step

	// One more step, which overlaps the last, covers the rest.
	LEAQ 64(CX), BX
	CMPQ AX, BX
	MOVQ CX, AX
	JLT  step
	MOVQ $-1, ret+24(FP)
	VZEROUPPER
	RET

found:
	VPMOVMSKB Y6, BX
	VPMOVMSKB Y7, DX
	SHLQ      $32, DX
	ORQ       DX, BX
	BSFQ      BX, BX
	ADDQ      BX, AX
	MOVQ      AX, ret+24(FP)
	VZEROUPPER
	RET
