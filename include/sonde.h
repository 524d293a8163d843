/* The public interface of libsonde. */
#pragma once
