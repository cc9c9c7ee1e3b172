/*
 * Shared memory with store buffers, for two processors. A store waits in its processor's buffer,
 * where only that processor's loads see it. Stores reach memory at any time and in any order, except
 * that a release store follows all that came before it. Loads are not reordered.
 *
 * Define WORDS, at most 15, first.
 */
#define DAEMON 0
#define CLIENT 1

#define BIT(word) (1 << (word))
#define AT(cpu, word) ((cpu) * WORDS + (word))
#define IS_BUFFERED(cpu, word) (buffered[cpu] & BIT(word))

byte memory[WORDS];
short buffered[2];        /* a bit for each word with a store waiting */
byte waiting[2 * WORDS];  /* that store's value */
short follows[2 * WORDS]; /* and the words that must reach memory before it */

#define LOAD(cpu, word) (IS_BUFFERED(cpu, word) -> waiting[AT(cpu, word)] : memory[word])

inline store_after(cpu, word, value, earlier) {
    d_step {
        !IS_BUFFERED(cpu, word) ->
        waiting[AT(cpu, word)] = value;
        follows[AT(cpu, word)] = earlier;
        buffered[cpu] = buffered[cpu] | BIT(word)
    }
}

inline store(cpu, word, value) {
    store_after(cpu, word, value, 0)
}

inline store_release(cpu, word, value) {
#ifdef WITHOUT_RELEASE
    store(cpu, word, value)
#else
    store_after(cpu, word, value, buffered[cpu])
#endif
}

inline fence(cpu) {
    buffered[cpu] == 0
}

/* Both swap in 0. The relaxed one lets stores to other words go on waiting. */
inline exchange_relaxed(cpu, word, old) {
    d_step { !IS_BUFFERED(cpu, word) -> old = memory[word]; memory[word] = 0 }
}

inline exchange_acq_rel(cpu, word, old) {
    d_step { buffered[cpu] == 0 -> old = memory[word]; memory[word] = 0 }
}

/* One for each word of each buffer. */
active [2 * WORDS] proctype drain() {
#define CPU (_pid / WORDS)
#define WORD (_pid % WORDS)
    byte other;
end:
    do
    :: d_step {
        IS_BUFFERED(CPU, WORD) && follows[_pid] == 0 ->
        memory[WORD] = waiting[_pid];
        waiting[_pid] = 0;
        buffered[CPU] = buffered[CPU] & ~BIT(WORD);
        for (other : 0 .. WORDS - 1) {
            follows[AT(CPU, other)] = follows[AT(CPU, other)] & ~BIT(WORD)
        }
        other = 0
    }
    od
}
