import java.lang.invoke.MethodHandles;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Runs Early until it reads a byte. Then it prints the time by CLOCK_MONOTONIC, has that code
 * freed, runs copies of Late, of which some take its address, and exits.
 */
public class ReusedCode {
    static volatile long sink;

    static void runCopy(String name, boolean waits) throws Exception {
        byte[] bytes = Files.readAllBytes(Path.of(name + ".class"));
        Class<?> copy = MethodHandles.lookup().defineHiddenClass(bytes, true).lookupClass();
        Runnable work = (Runnable)copy.getDeclaredConstructor().newInstance();

        for (int i = 0; i < 300; i++)
            work.run();
        if (waits)
            System.out.println("warm");
        while (waits && System.in.available() == 0)
            work.run();
    }

    public static void main(String[] words) throws Exception {
        runCopy("Early", true);
        System.out.println(System.nanoTime());
        for (int i = 0; i < 12; i++) {
            System.gc();
            runCopy("Late", false);
        }
    }
}

class Early implements Runnable {
    public void run() {
        for (int i = 0; i < 5000; i++)
            ReusedCode.sink += i;
    }
}

class Late implements Runnable {
    public void run() {
        for (int i = 0; i < 5000; i++)
            ReusedCode.sink += i;
    }
}
