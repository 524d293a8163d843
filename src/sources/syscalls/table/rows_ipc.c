/* The system calls of System V IPC and of POSIX message queues. */
#include <linux/fcntl.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
static const struct syscall_row rows[] = {
	CALL(shmget, 29, 395, 194, IPC, R_INT, HEX(key), ULONG(size), AS(shmflg, shmget_flags)),
	CALL(shmat, 30, 397, 196, MEMORY | IPC, R_ADDRESS, INT(shmid), ADDRESS(shmaddr),
		HEX(shmflg)),
	CALL(shmctl, 31, 396, 195, IPC, R_INT, INT(shmid), AS(cmd, shm_command),
		ADDRESS_OF(buf, shmid_ds)),
	CALL(semget, 64, 393, 190, IPC, R_INT, HEX(key), INT(nsems), AS(semflg, ipc_flags)),
	CALL(semop, 65, NONE, 193, IPC, R_INT, INT(semid), IN(tsops, sembufs, COUNT(2)),
		UINT(nsops)),
	CALL(semctl, 66, 394, 191, IPC, R_INT, INT(semid), INT(semnum), AS(cmd, sem_command),
		LONG_HEX(arg)),
	CALL(shmdt, 67, 398, 197, MEMORY | IPC, R_INT, ADDRESS(shmaddr)),
	CALL(msgget, 68, 399, 186, IPC, R_INT, HEX(key), AS(msgflg, ipc_flags)),
	CALL(msgsnd, 69, 400, 189, IPC, R_INT, INT(msqid), ADDRESS_OF(msgp, msgbuf), ULONG(msgsz),
		AS(msgflg, msgsnd_flags)),
	CALL(msgrcv, 70, 401, 188, IPC, R_INT, INT(msqid), ADDRESS_OF(msgp, msgbuf), ULONG(msgsz),
		LONG(msgtyp), AS(msgflg, msgrcv_flags)),
	CALL(msgctl, 71, 402, 187, IPC, R_INT, INT(msqid), AS(cmd, msg_command),
		ADDRESS_OF(buf, msqid_ds)),
	CALL(semtimedop, 220, NONE, 192, IPC, R_INT, INT(semid), IN(tsops, sembufs, COUNT(2)),
		UINT(nsops), IN(timeout, timespec)),
	CALL(mq_open, 240, 277, 180, DESC, R_FD, STRING(u_name), AS(oflag, open_flags),
		MODE(mode, ONLY_IF(1, O_CREAT)), ADDRESS_OF(u_attr, mq_attr)),
	CALL(mq_unlink, 241, 278, 181, 0, R_INT, STRING(u_name)),
	CALL(mq_timedsend, 242, 279, 182, DESC, R_INT, FD(mqdes), IN(u_msg_ptr, bytes, COUNT(2)),
		ULONG(msg_len), UINT(msg_prio), IN(u_abs_timeout, timespec)),
	CALL(mq_timedreceive, 243, 280, 183, DESC, R_INT, FD(mqdes),
		OUT(u_msg_ptr, bytes, RESULT_UP_TO(2)), ULONG(msg_len), OUT(u_msg_prio, uint),
		IN(u_abs_timeout, timespec)),
	CALL(mq_notify, 244, 281, 184, DESC, R_INT, FD(mqdes), ADDRESS_OF(u_notification, sigevent)),
	CALL(mq_getsetattr, 245, 282, 185, DESC, R_INT, FD(mqdes), ADDRESS_OF(u_mqstat, mq_attr),
		ADDRESS_OF(u_omqstat, mq_attr)),
};
/* clang-format on */

const struct syscall_rows ipc_syscalls = { rows, ARRAY_SIZE(rows) };
