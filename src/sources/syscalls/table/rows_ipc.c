/* The system calls of System V IPC and of POSIX message queues. */
#include <linux/fcntl.h>
#include <linux/msg.h>
#include <linux/sem.h>
#include <linux/shm.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
DECODED(msgbuf, 0, PART(0, mtype, s64), PART(8, mtext, bytes));
DECODED(msgbuf32, 0, PART(0, mtype, s32), PART(4, mtext, bytes));
TWINS(msgbuf, KERNEL(msgbuf));

STRUCT(ipc_rights, 24, AT(4, uid, id32), AT(8, gid, id32), AT(20, mode, octal32));
STRUCT(ipc_rights32, 24, AT(4, uid, id32), AT(8, gid, id32), AT(20, mode, mode));
STRUCT(ipc_owner, 24, AT(4, uid, id32), AT(8, gid, id32), AT(20, mode, mode), AT(0, key, u32),
	AT(12, cuid, id32), AT(16, cgid, id32));

/* What IPC_SET reads. */
STRUCT(shm_settings, 24, AT(0, shm_perm, ipc_rights));
STRUCT(shm_settings32, 24, AT(0, shm_perm, ipc_rights32));
STRUCT(sem_settings, 24, AT(0, sem_perm, ipc_rights));
STRUCT(sem_settings32, 24, AT(0, sem_perm, ipc_rights32));
STRUCT(msg_settings, 96, AT(0, msg_perm, ipc_rights), AT(88, msg_qbytes, u64));
STRUCT(msg_settings32, 72, AT(0, msg_perm, ipc_rights32), AT(68, msg_qbytes, u32));
TWINS(shm_settings);
TWINS(sem_settings);
TWINS(msg_settings);

/* i386 has each time as two halves, which read as one number. */
#define SHM_STATUS(id, at, word, number)                                                           \
	STRUCT(id, (at) + 2 * (word) + 32, AT(0, shm_perm, ipc_owner), AT(at, shm_segsz, number),  \
		AT((at) + (word) + 24, shm_cpid, s32), AT((at) + (word) + 28, shm_lpid, s32),      \
		AT((at) + (word) + 32, shm_nattch, number), AT((at) + (word), shm_atime, s64),     \
		AT((at) + (word) + 8, shm_dtime, s64), AT((at) + (word) + 16, shm_ctime, s64))
#define MSG_STATUS(id, at, word, number)                                                           \
	STRUCT(id, (at) + 3 * (word) + 32, AT(0, msg_perm, ipc_owner), AT(at, msg_stime, s64),     \
		AT((at) + 8, msg_rtime, s64), AT((at) + 16, msg_ctime, s64),                       \
		AT((at) + (word) + 24, msg_qnum, number),                                          \
		AT((at) + 2 * (word) + 24, msg_qbytes, number),                                    \
		AT((at) + 3 * (word) + 24, msg_lspid, s32), AT((at) + 3 * (word) + 28, msg_lrpid, s32))
#define SEM_STATUS(id, at, step, word, number)                                                     \
	STRUCT(id, (at) + 2 * (step) + (word), AT(0, sem_perm, ipc_owner), AT(at, sem_otime, s64), \
		AT((at) + (step), sem_ctime, s64), AT((at) + 2 * (step), sem_nsems, number))

SHM_STATUS(shm_status, 48, 8, u64);
SHM_STATUS(shm_status32, 36, 4, u32);
MSG_STATUS(msg_status, 48, 8, u64);
MSG_STATUS(msg_status32, 36, 4, u32);
SEM_STATUS(sem_status, 48, offsetof(struct semid64_ds, sem_ctime) - 48, 8, u64);
SEM_STATUS(sem_status32, 36, 8, 4, u32);
TWINS(shm_status);
TWINS(msg_status);
TWINS(sem_status);

#define SHM_INFOS(suffix, word, number)                                                            \
	STRUCT(shm_limits##suffix, 5 * (word), AT(0, shmmax, number), AT(word, shmmin, number),    \
		AT(2 * (word), shmmni, number), AT(3 * (word), shmseg, number),                    \
		AT(4 * (word), shmall, number));                                                   \
	STRUCT(shm_usage##suffix, 6 * (word), AT(0, used_ids, s32), AT(word, shm_tot, number),     \
		AT(2 * (word), shm_rss, number), AT(3 * (word), shm_swp, number),                  \
		AT(4 * (word), swap_attempts, number), AT(5 * (word), swap_successes, number))

SHM_INFOS(, 8, u64);
SHM_INFOS(32, 4, u32);
STRUCT(msg_limits, 30, AT(0, msgpool, s32), AT(4, msgmap, s32), AT(8, msgmax, s32),
	AT(12, msgmnb, s32), AT(16, msgmni, s32), AT(20, msgssz, s32), AT(24, msgtql, s32),
	AT(28, msgseg, u16));
STRUCT(sem_limits, 40, AT(0, semmap, s32), AT(4, semmni, s32), AT(8, semmns, s32),
	AT(12, semmnu, s32), AT(16, semmsl, s32), AT(20, semopm, s32), AT(24, semume, s32),
	AT(28, semusz, s32), AT(32, semvmx, s32), AT(36, semaem, s32));
TWINS(shm_limits);
TWINS(shm_usage);
PLAIN(msg_limits);
PLAIN(sem_limits);

static const struct variant shmctl_variants[] = {
	WHEN(IS(1, IPC_SET), [2] = IN(buf, shm_settings)),
	WHEN(IS(1, IPC_STAT), [2] = OUT(buf, shm_status)),
	WHEN(IS(1, SHM_STAT), [2] = OUT(buf, shm_status)),
	WHEN(IS(1, SHM_STAT_ANY), [2] = OUT(buf, shm_status)),
	WHEN(IS(1, IPC_INFO), [2] = OUT(buf, shm_limits)),
	WHEN(IS(1, SHM_INFO), [2] = OUT(buf, shm_usage)),
	{},
};

static const struct variant msgctl_variants[] = {
	WHEN(IS(1, IPC_SET), [2] = IN(buf, msg_settings)),
	WHEN(IS(1, IPC_STAT), [2] = OUT(buf, msg_status)),
	WHEN(IS(1, MSG_STAT), [2] = OUT(buf, msg_status)),
	WHEN(IS(1, MSG_STAT_ANY), [2] = OUT(buf, msg_status)),
	WHEN(IS(1, IPC_INFO), [2] = OUT(buf, msg_limits)),
	WHEN(IS(1, MSG_INFO), [2] = OUT(buf, msg_limits)),
	{},
};

static const struct variant semctl_variants[] = {
	WHEN(IS(2, IPC_SET), [3] = IN(arg, sem_settings)),
	WHEN(IS(2, IPC_STAT), [3] = OUT(arg, sem_status)),
	WHEN(IS(2, SEM_STAT), [3] = OUT(arg, sem_status)),
	WHEN(IS(2, SEM_STAT_ANY), [3] = OUT(arg, sem_status)),
	WHEN(IS(2, IPC_INFO), [3] = OUT(arg, sem_limits)),
	WHEN(IS(2, SEM_INFO), [3] = OUT(arg, sem_limits)),
	{},
};

/* Without IPC_64, a command of i386's ipc takes the structs of Linux 2.2. */
STRUCT(old_ipc_rights, 16, AT(4, uid, id16), AT(6, gid, id16), AT(12, mode, mode));
STRUCT(old_ipc_owner, 16, AT(4, uid, id16), AT(6, gid, id16), AT(12, mode, mode), AT(0, key, u32),
	AT(8, cuid, id16), AT(10, cgid, id16));
STRUCT(old_shm_settings, 16, AT(0, shm_perm, old_ipc_rights));
STRUCT(old_sem_settings, 16, AT(0, sem_perm, old_ipc_rights));
STRUCT(old_msg_settings, 50, AT(0, msg_perm, old_ipc_rights), AT(48, msg_qbytes, u16));
STRUCT(old_shm_status, 38, AT(0, shm_perm, old_ipc_owner), AT(16, shm_segsz, u32),
	AT(32, shm_cpid, u16), AT(34, shm_lpid, u16), AT(36, shm_nattch, u16), AT(20, shm_atime, s32),
	AT(24, shm_dtime, s32), AT(28, shm_ctime, s32));
STRUCT(old_msg_status, 54, AT(0, msg_perm, old_ipc_owner), AT(24, msg_stime, s32),
	AT(28, msg_rtime, s32), AT(32, msg_ctime, s32), AT(46, msg_qnum, u16), AT(48, msg_qbytes, u16),
	AT(50, msg_lspid, u16), AT(52, msg_lrpid, u16));
STRUCT(old_sem_status, 42, AT(0, sem_perm, old_ipc_owner), AT(16, sem_otime, s32),
	AT(20, sem_ctime, s32), AT(40, sem_nsems, u16));
PLAIN(old_shm_settings);
PLAIN(old_msg_settings);
PLAIN(old_shm_status);
PLAIN(old_msg_status);

/* i386's ipc has these behind one more pointer. */
#define BOXED(id, what, ...)                                                                       \
	DECODED(id, 4, { NULL, &shape_##what, .pointer_size = 4, __VA_ARGS__ });                   \
	PLAIN(id)

BOXED(boxed_sem_settings, sem_settings32);
BOXED(boxed_sem_status, sem_status32, WRITTEN);
BOXED(boxed_old_sem_settings, old_sem_settings);
BOXED(boxed_old_sem_status, old_sem_status, WRITTEN);
BOXED(boxed_sem_limits, sem_limits, WRITTEN);
ARRAY(boxed_word, 4, hex32);
DECODED(ipc_kludge, 8, FOLLOW32(0, msgp, msgbuf32, WRITTEN_BYTES(4)), PART(4, msgtyp, s32));
PLAIN(boxed_word);
PLAIN(ipc_kludge);

/* By the numbers of ipc_call. */
#define IPC_CALL(number, ...) WHEN(IS(0, number), __VA_ARGS__)
#define SEM_WITH(...) [3] = AS(third, ipc_sem_command), __VA_ARGS__, IGNORED(fifth)
#define MSG_WITH(...) [2] = AS(second, ipc_msg_command), IGNORED(third), __VA_ARGS__, IGNORED(fifth)
#define SHM_WITH(...) [2] = AS(second, ipc_shm_command), IGNORED(third), __VA_ARGS__, IGNORED(fifth)
#define SEM_IS(command, ...) WHEN_BOTH(IS(0, 3), IS(3, command), SEM_WITH(__VA_ARGS__))
#define MSG_IS(command, ...) WHEN_BOTH(IS(0, 14), IS(2, command), MSG_WITH(__VA_ARGS__))
#define SHM_IS(command, ...) WHEN_BOTH(IS(0, 24), IS(2, command), SHM_WITH(__VA_ARGS__))
#define CONTROL(kind, command, WAY, what, old)                                                     \
	kind##_IS(IPC_64 | (command), WAY(ptr, what)), kind##_IS(command, WAY(ptr, old))

const struct variant ipc_variants[] = {
	CONTROL(SEM, IPC_SET, IN, boxed_sem_settings, boxed_old_sem_settings),
	CONTROL(SEM, IPC_STAT, INOUT, boxed_sem_status, boxed_old_sem_status),
	CONTROL(SEM, SEM_STAT, INOUT, boxed_sem_status, boxed_old_sem_status),
	CONTROL(SEM, SEM_STAT_ANY, INOUT, boxed_sem_status, boxed_old_sem_status),
	CONTROL(SEM, IPC_INFO, INOUT, boxed_sem_limits, boxed_sem_limits),
	CONTROL(SEM, SEM_INFO, INOUT, boxed_sem_limits, boxed_sem_limits),
	CONTROL(MSG, IPC_SET, IN, msg_settings, old_msg_settings),
	CONTROL(MSG, IPC_STAT, OUT, msg_status, old_msg_status),
	CONTROL(MSG, MSG_STAT, OUT, msg_status, old_msg_status),
	CONTROL(MSG, MSG_STAT_ANY, OUT, msg_status, old_msg_status),
	CONTROL(MSG, IPC_INFO, OUT, msg_limits, msg_limits),
	CONTROL(MSG, MSG_INFO, OUT, msg_limits, msg_limits),
	CONTROL(SHM, IPC_SET, IN, shm_settings, old_shm_settings),
	CONTROL(SHM, IPC_STAT, OUT, shm_status, old_shm_status),
	CONTROL(SHM, SHM_STAT, OUT, shm_status, old_shm_status),
	CONTROL(SHM, SHM_STAT_ANY, OUT, shm_status, old_shm_status),
	CONTROL(SHM, IPC_INFO, OUT, shm_limits, shm_limits),
	CONTROL(SHM, SHM_INFO, OUT, shm_usage, shm_usage),
	IPC_CALL(1, [4] = IN(ptr, sembufs, COUNT(2)), IGNORED(fifth)),
	IPC_CALL(2, [1] = HEX(first), [3] = AS(third, ipc_flags), IGNORED(ptr), IGNORED(fifth)),
	IPC_CALL(3, SEM_WITH(IN(ptr, boxed_word))),
	IPC_CALL(4, [4] = IN(ptr, sembufs, COUNT(2)), IN(fifth, timespec)),
	IPC_CALL(11, [3] = AS(third, msgsnd_flags), IN(ptr, msgbuf, BYTES_AFTER(2, 4)), IGNORED(fifth)),
	IPC_CALL(12, [3] = AS(third, msgrcv_flags), INOUT(ptr, ipc_kludge), IGNORED(fifth)),
	IPC_CALL(1 << 16 | 12, [3] = AS(third, msgrcv_flags), OUT(ptr, msgbuf, RESULT_BYTES_AFTER(2, 4)),
		INT(fifth)),
	IPC_CALL(13, [1] = HEX(first), AS(second, ipc_flags), IGNORED(third), IGNORED(ptr),
		IGNORED(fifth)),
	IPC_CALL(14, MSG_WITH(ADDRESS(ptr))),
	IPC_CALL(21, [2] = AS(second, shmat_flags), OUT(third, address), [5] = IGNORED(fifth)),
	IPC_CALL(22, [1] = IGNORED(first), IGNORED(second), IGNORED(third), [5] = IGNORED(fifth)),
	IPC_CALL(23, [1] = HEX(first), UINT(second), AS(third, shmget_flags), IGNORED(ptr),
		IGNORED(fifth)),
	IPC_CALL(24, SHM_WITH(ADDRESS(ptr))),
	{},
};

#define MQ_ATTR(id, word, number, flags)                                                           \
	STRUCT(id, 4 * (word), AT(0, mq_flags, flags), AT(word, mq_maxmsg, number),                \
		AT(2 * (word), mq_msgsize, number), AT(3 * (word), mq_curmsgs, number))

MQ_ATTR(mq_attr, 8, s64, open_flags64);
MQ_ATTR(mq_attr32, 4, s32, open_flags);
TWINS(mq_attr, KERNEL(mq_attr));

static const struct syscall_row rows[] = {
	CALL(shmget, 29, 395, 194, IPC, R_INT, HEX(key), ULONG(size), AS(shmflg, shmget_flags)),
	CALL(shmat, 30, 397, 196, MEMORY | IPC, R_ADDRESS, INT(shmid), ADDRESS(shmaddr),
		AS(shmflg, shmat_flags)),
	VARIED(shmctl, shmctl, 31, 396, 195, IPC, R_INT, INT(shmid), AS(cmd, shm_command),
		ADDRESS_OF(buf, shmid_ds)),
	CALL(semget, 64, 393, 190, IPC, R_INT, HEX(key), INT(nsems), AS(semflg, ipc_flags)),
	CALL(semop, 65, NONE, 193, IPC, R_INT, INT(semid), IN(tsops, sembufs, COUNT(2)),
		UINT(nsops)),
	VARIED(semctl, semctl, 66, 394, 191, IPC, R_INT, INT(semid), INT(semnum),
		AS(cmd, sem_command), LONG_HEX(arg)),
	CALL(shmdt, 67, 398, 197, MEMORY | IPC, R_INT, ADDRESS(shmaddr)),
	CALL(msgget, 68, 399, 186, IPC, R_INT, HEX(key), AS(msgflg, ipc_flags)),
	CALL(msgsnd, 69, NONE, 189, IPC, R_INT, INT(msqid), IN(msgp, msgbuf, BYTES_AFTER(2, 8)),
		ULONG(msgsz), AS(msgflg, msgsnd_flags)),
	CALL(msgsnd, NONE, 400, NONE, IPC, R_INT, INT(msqid), IN(msgp, msgbuf, BYTES_AFTER(2, 4)),
		ULONG(msgsz), AS(msgflg, msgsnd_flags)),
	CALL(msgrcv, 70, NONE, 188, IPC, R_INT, INT(msqid),
		OUT(msgp, msgbuf, RESULT_BYTES_AFTER(2, 8)), ULONG(msgsz), LONG(msgtyp),
		AS(msgflg, msgrcv_flags)),
	CALL(msgrcv, NONE, 401, NONE, IPC, R_INT, INT(msqid),
		OUT(msgp, msgbuf, RESULT_BYTES_AFTER(2, 4)), ULONG(msgsz), LONG(msgtyp),
		AS(msgflg, msgrcv_flags)),
	VARIED(msgctl, msgctl, 71, 402, 187, IPC, R_INT, INT(msqid), AS(cmd, msg_command),
		ADDRESS_OF(buf, msqid_ds)),
	CALL(semtimedop, 220, NONE, 192, IPC, R_INT, INT(semid), IN(tsops, sembufs, COUNT(2)),
		UINT(nsops), IN(timeout, timespec)),
	CALL(mq_open, 240, 277, 180, DESC, R_FD, STRING(u_name), AS(oflag, open_flags),
		MODE(mode, ONLY_IF(1, O_CREAT)), IN(u_attr, mq_attr, ONLY_IF(1, O_CREAT))),
	CALL(mq_unlink, 241, 278, 181, 0, R_INT, STRING(u_name)),
	CALL(mq_timedsend, 242, 279, 182, DESC, R_INT, FD(mqdes), IN(u_msg_ptr, bytes, COUNT(2)),
		ULONG(msg_len), UINT(msg_prio), IN(u_abs_timeout, timespec)),
	CALL(mq_timedreceive, 243, 280, 183, DESC, R_INT, FD(mqdes),
		OUT(u_msg_ptr, bytes, RESULT_UP_TO(2)), ULONG(msg_len), OUT(u_msg_prio, uint),
		IN(u_abs_timeout, timespec)),
	CALL(mq_notify, 244, 281, 184, DESC, R_INT, FD(mqdes), IN(u_notification, sigevent)),
	CALL(mq_getsetattr, 245, 282, 185, DESC, R_INT, FD(mqdes), IN(u_mqstat, mq_attr),
		OUT(u_omqstat, mq_attr)),
};
/* clang-format on */

const struct syscall_rows ipc_syscalls = { rows, ARRAY_SIZE(rows) };
