/* What every public header needs. */
#ifndef PERK_BASE_H
#define PERK_BASE_H

#define PERK_API __attribute__((visibility("default")))

#ifdef __cplusplus
#define PERK_BEGIN_DECLARATIONS extern "C" {
#define PERK_END_DECLARATIONS }
#else
#define PERK_BEGIN_DECLARATIONS
#define PERK_END_DECLARATIONS
#endif

#endif
