/* Functions that begin and end in the ways that decide where a probe may go. Each takes a number. */
#define FUNCTION(name) .globl name; .type name, @function; .p2align 5; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name
#define GROW(bytes) .cfi_adjust_cfa_offset bytes

	.text
FUNCTION(helper)
	mov %rdi, %rax
	ret
END(helper)

FUNCTION(pushes)
	endbr64
	push %rbx; GROW(8)
	call helper
	pop %rbx; GROW(-8)
	ret
END(pushes)

FUNCTION(makes_room)
	sub $0x18, %rsp; GROW(0x18)
	mov %fs:0x28, %r11
	call helper
	add $0x18, %rsp; GROW(-0x18)
	ret
END(makes_room)

FUNCTION(jumps_on)
	mov $7, %r10d
	jmp pushes
END(jumps_on)

FUNCTION(changes_argument)
	inc %edi
	jmp helper
END(changes_argument)

FUNCTION(loops_to_entry)
	inc %r10d
	test $3, %r10b
	jnz loops_to_entry
	mov %rdi, %rax
	ret
END(loops_to_entry)

FUNCTION(loops_past_entry)
	mov $3, %r10d
1:	dec %r10d
	jnz 1b
	mov %rdi, %rax
	ret
END(loops_past_entry)

FUNCTION(entered_from_afar)
	xor %eax, %eax
.Lmiddle:
	test %edi, %edi
	js helper
	jmp helper
END(entered_from_afar)

FUNCTION(switches)
	mov $2, %r10d
1:	lea 1b(%rip), %r11
	dec %r10d
	jz 2f
	jmp *%r11
2:	mov %rdi, %rax
	ret
END(switches)

/* Faults for every odd number. */
FUNCTION(reads_memory)
	mov (%rsi), %eax
	jmp helper
END(reads_memory)

FUNCTION(writes_memory)
	mov %edi, written(%rip)
	jmp helper
END(writes_memory)

FUNCTION(checks_result)
	push %rax; GROW(8)
	call helper
	cmp $2, %rax
	jl 1f
	add $8, %rsp; .cfi_remember_state; GROW(-8)
	ret
1:	.cfi_restore_state
	pop %rax; GROW(-8)
	mov $-1, %rax
	ret
END(checks_result)

FUNCTION(ends_with_nop)
	push %rbp; GROW(8)
	call helper
	nop
	add $8, %rsp; GROW(-8)
	ret
END(ends_with_nop)

FUNCTION(has_long_nop)
	nop
	.byte 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0
	mov %rdi, %rax
	ret
END(has_long_nop)

/* Each takes the flags, and returns 1 if its jump is taken and otherwise 0. */
.irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
FUNCTION(if_\condition)
	push %rdi; GROW(8)
	popf; GROW(-8)
	mov $0, %eax
	j\condition 1f
	ret
1:	mov $1, %eax
	ret
END(if_\condition)
.endr

	.skip 4096, 0xf4
FUNCTION(enters_midway)
	jmp .Lmiddle
END(enters_midway)

	.data
	.globl written
	.type written, @object
	.size written, 4
written: .long 0
	.section .note.GNU-stack, "", @progbits
