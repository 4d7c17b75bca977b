/** Spends its time in main > outer > inner. */
public class HotLoop {
    static volatile long sink;

    static void inner() {
        for (int i = 0; i < 100000; i++)
            sink += i;
    }

    static void outer() {
        inner();
        sink++;
    }

    public static void main(String[] words) {
        for (int i = 0; i < 600; i++)
            outer();
    }
}
