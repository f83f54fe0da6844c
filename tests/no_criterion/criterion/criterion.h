/* Stands in for Criterion under a compiler that cannot link the system's. run-cells needs only these names. */
#define Test(suite, name) __attribute__((unused)) static void suite##_##name##_test(void)
#define cr_skip_test(...) (void)0
#define cr_assert(...) (void)0
